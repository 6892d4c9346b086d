// Usage: node embed.js MINILM.onnx. Prints the best time of a run, and some of its results.
const ort = require('onnxruntime-node');

const LENGTH = 128;

async function main() {
    const session = await ort.InferenceSession.create(process.argv[2], {intraOpNumThreads: 2});
    const row = value => new ort.Tensor('int64', BigInt64Array.from({length: LENGTH}, (_, at) => BigInt(value(at))), [1, LENGTH]);
    const feeds = {input_ids: row(at => 1000 + 37 * at), attention_mask: row(() => 1), token_type_ids: row(() => 0)};
    let best = Infinity, outputs;
    for (let run = 0; run < 50; run++) {
        const start = performance.now();
        outputs = await session.run(feeds);
        best = Math.min(best, (performance.now() - start) / 1000);
    }
    console.log(best, outputs.last_hidden_state.data.slice(0, 1000).join(' '));
}

main();
