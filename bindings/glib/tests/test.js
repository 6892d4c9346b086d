// Each class from JavaScript. Usage: gjs -m test.js digits.onnx tokenizer.json

import Cameo from 'gi://Cameo?version=1.0';
import Gio from 'gi://Gio';
import GLib from 'gi://GLib';
import System from 'system';

const [DIGITS, TOKENIZER] = System.programArgs;
const {BOOL, FLOAT32, INT64, STRING, UINT8} = Cameo.DataType;
const FOR_EVER = 2 ** 52;

Gio._promisify(Cameo.Model, 'load_async', 'load_finish');
Gio._promisify(Cameo.Model.prototype, 'run_async', 'run_finish');

const bytes = array => new GLib.Bytes(new Uint8Array(array.buffer));
const floats = (values, shape = [values.length], strides = null, names = null) =>
    Cameo.Tensor.new(FLOAT32, bytes(new Float32Array(values)), shape, strides, names);
const integer = value => Cameo.Tensor.new(INT64, bytes(new BigInt64Array([BigInt(value)])), [], null, null);
const read = (tensor, Type = Float32Array) => Array.from(new Type(tensor.get_buffer().toArray().buffer), Number);
const tick = () => new Promise(resolve => GLib.timeout_add(GLib.PRIORITY_DEFAULT, 1, resolve));

function same(found, expected) {
    if (JSON.stringify(found) !== JSON.stringify(expected))
        throw new Error(`expected ${JSON.stringify(expected)}, found ${JSON.stringify(found)}`);
}

async function refused(code, action, domain = Cameo.Error) {
    const error = await (async () => action())().then(() => new Error('it was not refused'), caught => caught);
    if (!error.matches?.(domain, code))
        throw error;
}

// A node reads "y = Add a b".
function graph(inputs, nodes, outputs) {
    const builder = Cameo.ModelDataBuilder.new(18);
    for (const [name, [type, shape]] of Object.entries(inputs))
        builder.add_input(name, type, shape);
    for (const [result, , opType, ...operands] of nodes.map(node => node.split(' ')))
        builder.add_node('', opType, operands, [result]);
    outputs.forEach(name => builder.add_output(name));
    return builder;
}

const modelBuilder = builder => Cameo.ModelBuilder.new(builder.build(), null, null);

// Adds 1 to `start`, `steps` times.
function counter() {
    const builder = graph({steps: [INT64, []], start: [FLOAT32, []]}, ['end = Loop steps yes start'], ['end']);
    builder.add_attribute_graph('body', graph({step: [INT64, []], going: [BOOL, []], before: [FLOAT32, []]},
        ['still = Identity going', 'after = Add before one'], ['still', 'after']));
    builder.add_parameter('one', floats([1], []));
    builder.add_parameter('yes', Cameo.Tensor.new(BOOL, new GLib.Bytes([1]), [], null, null));
    return modelBuilder(builder);
}

function given(values) {
    const inputs = new Cameo.Inputs();
    Object.entries(values).forEach(([name, value]) => inputs.set(name, value));
    return inputs;
}

const count = (steps, start = 0) => given({steps: integer(steps), start: floats([start], [])});

const tests = {
    async 'tensors'() {
        const tensor = floats([0, 3, 1, 4, 2, 5], [2, 3], [4, 8], ['row', 'column']);
        same([tensor.get_value_type(), tensor.get_shape(), tensor.get_strides()], [FLOAT32, [2, 3], [4, 8]]);
        same([tensor.get_n_dimensions(), tensor.get_size(), tensor.get_dimension_name(1)], [2, 6, 'column']);
        same([tensor.is_row_major(), tensor.is_column_major()], [false, true]);
        same([tensor.is_contiguous(), tensor.is_mutable()], [true, false]);
        same(tensor.equal(floats([0, 1, 2, 3, 4, 5], [2, 3])), true);
        same(Cameo.Tensor.new_strings(['a', 'é'], [2]).get_string(1), 'é');
        same(Cameo.Tensor.new_string_bytes([new GLib.Bytes([97, 0])], []).get_string_bytes(0).get_size(), 2);
        for (const layout of [[[3]], [[2], [8]], [[2], [-4]], [[2], [4, 4]], [[2], null, ['a', 'b']]])
            await refused(Cameo.Error.INVALID_ARGUMENT, () => floats([1, 2], ...layout));
        await refused(Cameo.Error.INVALID_ARGUMENT, () => new Cameo.Tensor().get_buffer());
    },

    async 'loading, ports and metadata'() {
        const model = await Cameo.Model.load_async(DIGITS, new Cameo.ModelOptions({threads: 1}), null);
        const [port] = model.get_inputs();
        same([port.get_name(), port.get_value_type(), port.get_shape()], ['pixels', FLOAT32, [-1, 1, 28, 28]]);
        same(model.get_metadata()['onnx.producer_name'], 'pytorch');
        await refused(Cameo.Error.NOT_FOUND, () => Cameo.Model.load_async('missing.onnx', null, null));
        await refused(Cameo.Error.NOT_FOUND, () => model.run(given({picture: floats([1])}), null));
        const options = new Cameo.ModelOptions({threads: 99999});
        await refused(Cameo.Error.INVALID_ARGUMENT, () => Cameo.Model.new(DIGITS, options));
    },

    async 'model data and profiles'() {
        const data = Cameo.ModelData.new(DIGITS), profiles = new Cameo.ProfileTableBuilder();
        profiles.add_input_profile('pixels', FLOAT32, [3, 1, 28, 28]);
        const table = profiles.build(data);
        same(table.get_shape(data.get_outputs()[0].get_name()), [3, 10]);
        same(Cameo.ModelBuilder.new(data, table, null).build().get_inputs()[0].get_shape(), [3, 1, 28, 28]);
        await refused(Cameo.Error.NOT_FOUND, () => table.get_shape('nothing'));
    },

    async 'sequences and maps'() {
        const model = modelBuilder(graph({x: [FLOAT32, [2]]}, ['y = SequenceConstruct x x'], ['y'])).build();
        const outputs = model.run(given({x: floats([1, 9, 2], [2], [8])}), null), y = outputs.get_value('y');
        same(outputs.get_names(), ['y']);
        await refused(Cameo.Error.INVALID_ARGUMENT, () => outputs.get_tensor('y'));
        await refused(Cameo.Error.NOT_FOUND, () => outputs.get_value('z'));
        same([y instanceof Cameo.Sequence, y.get_n_items(), read(y.get_item(1))], [true, 2, [1, 2]]);
        const map = Cameo.Map.new(Cameo.Tensor.new_strings(['cat'], [1]), floats([3]));
        same(read(Cameo.Sequence.new_maps(STRING, FLOAT32, [map]).get_item(0).get_values()), [3]);
        await refused(Cameo.Error.INVALID_ARGUMENT, () => Cameo.Sequence.new(INT64, [floats([1])]));
    },

    'state'() {
        const builder = counter();
        builder.add_state('start', 'end', null);
        const model = builder.build();
        same([2, 3].map(steps => read(model.run(given({steps: integer(steps)}), null).get_tensor('end'))), [[2], [5]]);
        model.reset_state();
        same(read(model.get_state('start')), [0]);
    },

    async 'the main loop ticks during a run, until that is cancelled'() {
        const cancellable = new Gio.Cancellable();
        let ended = false;
        const endless = counter().build().run_async(count(FOR_EVER), cancellable).finally(() => (ended = true));
        System.gc(); // nothing here has the model any more
        for (let ticks = 0; ticks < 50; ticks++)
            await tick();
        same(ended, false);
        cancellable.cancel();
        await refused(Gio.IOErrorEnum.CANCELLED, () => endless, Gio.IOErrorEnum);
    },

    async 'overlapping runs get their own results'() {
        const model = counter().build(), starts = [...Array(100).keys()];
        const runs = starts.map(start => model.run_async(count(100, start), null));
        System.gc();
        const buffers = (await Promise.all(runs)).map(outputs => outputs.get_tensor('end').get_buffer());
        System.gc();
        same(buffers.map(buffer => new Float32Array(buffer.toArray().buffer)[0] - 100), starts);
    },

    async 'results are freed'() {
        const options = new Cameo.ModelOptions({memoryLimit: 32 << 20}); // which counts the results that are alive
        const data = graph({x: [FLOAT32, [-1]]}, ['y = Neg x'], ['y']).build();
        const model = Cameo.ModelBuilder.new(data, null, options).build();
        const inputs = given({x: floats(new Float32Array(1 << 18))});
        for (let megabytes = 0; megabytes < 64; megabytes++) {
            (await model.run_async(inputs, null)).get_tensor('y').get_buffer();
            System.gc();
            await tick();
        }
    },

    'text'() {
        const tokenizer = Cameo.Tokenizer.new(TOKENIZER, new Cameo.TokenizerOptions({addSpecialTokens: false}));
        const encoding = tokenizer.encode('carving camée');
        same(read(encoding.get_tensor('input_ids'), BigInt64Array), [4, 5, 7]);
        const model = modelBuilder(graph({input_ids: [INT64, [1, -1]]}, ['y = Neg input_ids'], ['y'])).build();
        const inputs = new Cameo.Inputs();
        inputs.set_encoding(encoding);
        same(read(model.run(inputs, null).get_tensor('y'), BigInt64Array), [-4, -5, -7]);
        const decoder = Cameo.Decoder.new(tokenizer);
        same(decoder.push([4]) + decoder.push([5, 7]) + decoder.finish(), tokenizer.decode([4, 5, 7]));
    },

    "the manual's tensor"() {
        const bytes = new GLib.Bytes(new Uint8Array(new Float32Array([1, 4, 2, 5, 3, 6]).buffer));
        const tensor = Cameo.Tensor.new(Cameo.DataType.FLOAT32, bytes, [2, 3], [4, 8], ['row', 'column']);
        const values = new Float32Array(tensor.get_buffer().toArray().buffer);
        same([values[1], tensor.equal(floats([1, 2, 3, 4, 5, 6], [2, 3]))], [4, true]);
    },

    async "the manual's run"() {
        const [path, cancellable] = [DIGITS, new Gio.Cancellable()];
        const tensor = floats(new Array(28 * 28).fill(0), [1, 1, 28, 28]);
        const model = await Cameo.Model.load_async(path, new Cameo.ModelOptions({threads: 2}), cancellable);
        const inputs = new Cameo.Inputs();
        inputs.set('pixels', tensor);
        const outputs = await model.run_async(inputs, cancellable);
        const probabilities = outputs.get_tensor('probabilities');
        same(probabilities.get_shape(), [1, 10]);
    },

    async 'pixels'() {
        const converter = Cameo.PixelConverter.new(UINT8, 1, 2, new Cameo.PixelOptions({channels: Cameo.Channels.BGR}));
        const pixels = new GLib.Bytes([1, 2, 3, 0, 4, 5, 6]);
        same(read(converter.convert(pixels, Cameo.PixelFormat.RGB, 1, 2, 4), Uint8Array), [3, 6, 2, 5, 1, 4]);
        await refused(Cameo.Error.INVALID_ARGUMENT, () => converter.convert(pixels, Cameo.PixelFormat.RGB, 1, 2, 5));
    },
};

let failures = 0;

async function runAll() {
    await tick(); // so that the loop is running when it is told to quit
    for (const [name, test] of Object.entries(tests)) {
        try {
            await test();
            print(`ok: ${name}`);
        } catch (error) {
            print(`FAILED: ${name}: ${error}\n${error.stack}`);
            failures++;
        }
    }
}

const loop = new GLib.MainLoop(null, false);
runAll().finally(() => loop.quit());
loop.run();
System.exit(failures > 0 ? 1 : 0);
