// Classifies a picture of a dark digit on light paper, without blocking the main loop.
//
//     gjs -m classify.js digits.onnx digit.pgm

import Cameo from 'gi://Cameo?version=1.0';
import GdkPixbuf from 'gi://GdkPixbuf?version=2.0';
import Gio from 'gi://Gio';
import GLib from 'gi://GLib';
import System from 'system';

Gio._promisify(Cameo.Model, 'load_async', 'load_finish');
Gio._promisify(Cameo.Model.prototype, 'run_async', 'run_finish');

// The model has learnt light ink on dark paper.
function invert(tensor) {
    const levels = new Float32Array(tensor.get_buffer().toArray().buffer).map(level => 1 - level);
    const bytes = new GLib.Bytes(new Uint8Array(levels.buffer));
    return Cameo.Tensor.new(Cameo.DataType.FLOAT32, bytes, tensor.get_shape(), null, null);
}

async function classify(modelPath, picturePath) {
    const model = await Cameo.Model.load_async(modelPath, null, null);

    const picture = GdkPixbuf.Pixbuf.new_from_file(picturePath);
    const format = picture.has_alpha ? Cameo.PixelFormat.RGBA : Cameo.PixelFormat.RGB;
    const options = new Cameo.PixelOptions({channels: Cameo.Channels.GREY});
    const converter = Cameo.PixelConverter.new(Cameo.DataType.FLOAT32, 28, 28, options);
    const pixels = converter.convert(
        picture.read_pixel_bytes(), format, picture.width, picture.height, picture.rowstride);

    const inputs = new Cameo.Inputs();
    inputs.set('pixels', invert(pixels));
    const outputs = await model.run_async(inputs, null);
    const probabilities = new Float32Array(outputs.get_tensor('probabilities').get_buffer().toArray().buffer);
    const best = Math.max(...probabilities);
    print(`class ${probabilities.indexOf(best)}: ${best.toFixed(2)}`);
}

const loop = new GLib.MainLoop(null, false);
let status = 0;
classify(...System.programArgs).catch(error => {
    printerr(`error: ${error.message}`);
    status = 1;
}).finally(() => loop.quit());
loop.run();
System.exit(status);
