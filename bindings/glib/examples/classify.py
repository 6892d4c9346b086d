"""Classifies two drawn strokes with NumPy.

python3 classify.py digits.onnx
"""

import sys

import gi
import numpy

gi.require_version("Cameo", "1.0")
from gi.repository import Cameo  # noqa: E402

pictures = numpy.zeros((2, 1, 28, 28), numpy.float32)
pictures[0, 0, 5:23, 13:15] = 1  # an upright stroke
pictures[1, 0, 5:7, 7:21] = 1  # a bar, with a slanting stroke below it
for row in range(7, 23):
    pictures[1, 0, row, 22 - row // 2 : 24 - row // 2] = 1

model = Cameo.Model.new(sys.argv[1])
outputs = model.run({"pixels": Cameo.Tensor.from_numpy(pictures)})
probabilities = outputs["probabilities"].to_numpy()

for row in probabilities:
    print(f"class {row.argmax()}: {row.max():.2f}")
