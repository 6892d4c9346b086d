"""Answers each line of standard input, and remembers the conversation. Usage: python chat.py FOLDER"""

import sys

import cameo_onnx

generator, messages = cameo_onnx.Generator(sys.argv[1]), []
for line in sys.stdin:
    messages += [{"role": "user", "content": line.rstrip("\n")}, {"role": "assistant", "content": ""}]
    for token in generator.generate(messages[:-1]):
        print(token.text, end="", flush=True)
        messages[-1]["content"] += token.text
    print()
