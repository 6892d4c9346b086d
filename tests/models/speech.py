"""Kokoro, a published text-to-speech model that reads the phase of a spectrum, empty bins included."""

from pathlib import Path

import numpy as np
import numpy.typing as npt
from huggingface_hub import hf_hub_download

BANDS, FRAME = 16, 512
PHONEMES = [0, 50, 83, 54, 156, 57, 135, 16, 65, 156, 87, 158, 54, 46, 3, 16, 81, 102, 61, 16, 102, 68, 16, 62, 4, 0]


def kokoro() -> Path:
    return Path(hf_hub_download("onnx-community/Kokoro-82M-v1.0-ONNX", "onnx/model.onnx"))


def kokoro_feeds() -> dict[str, npt.NDArray[np.generic]]:
    """With a made-up voice."""
    style = np.random.default_rng(0).standard_normal((1, 256), np.float32) / 10
    return {"input_ids": np.array([PHONEMES]), "style": style, "speed": np.ones(1, np.float32)}


def log_levels(audio: npt.NDArray[np.float32]) -> npt.NDArray[np.float64]:
    """Of each frame, in bands of equal width. Samples cannot be compared: they depend on the phase of noise."""
    frames = np.lib.stride_tricks.sliding_window_view(audio.ravel(), FRAME)[:: FRAME // 2]
    power = np.abs(np.fft.rfft(frames * np.hanning(FRAME))[:, 1:]) ** 2
    return np.asarray(np.log(power.reshape(len(frames), BANDS, -1).mean(2) + 1e-10), np.float64)
