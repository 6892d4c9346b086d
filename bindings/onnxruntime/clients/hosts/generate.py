"""Usage: generate.py FOLDER. Prints ONNX Runtime GenAI's median time for a token after 2,000, and the tokens."""

import json
import statistics
import sys
import time

import onnxruntime_genai as genai

config = genai.Config(sys.argv[1])
config.overlay(json.dumps({"model": {"decoder": {"session_options": {"intra_op_num_threads": 2}}}}))
model = genai.Model(config)
prompt = genai.Tokenizer(model).encode(
    " ".join(f"Line {number} follows line {number - 1}." for number in range(1, 300))
)[:2000]
settings = genai.GeneratorParams(model)
settings.set_search_options(do_sample=False, max_length=4096)
generator, times = genai.Generator(model, settings), []
generator.append_tokens(prompt)
for _ in range(32):
    start = time.perf_counter()
    generator.generate_next_token()
    times.append(time.perf_counter() - start)
print(statistics.median(times), *generator.get_sequence(0)[2000:])
