"""Usage: speak.py FOLDER. Prints sherpa-onnx's best time for a sentence, and its samples."""

import sys
import time

import sherpa_onnx

folder = sys.argv[1]
files = {"model": f"{folder}/model.onnx", "tokens": f"{folder}/tokens.txt"}
voice = sherpa_onnx.OfflineTtsVitsModelConfig(**files, noise_scale=0, noise_scale_w=0)
speaker = sherpa_onnx.OfflineTts(
    sherpa_onnx.OfflineTtsConfig(sherpa_onnx.OfflineTtsModelConfig(vits=voice, num_threads=2))
)
request = sherpa_onnx.GenerationConfig()
request.phoneme_codepoints = [list(map(ord, "ɐ kˈæmɪoʊ ɪz ɐ smˈɔːl kˈɑːɹvɪŋ ɪn ɹɪlˈiːf."))]  # noqa: RUF001
times = []
for _ in range(8):
    start = time.perf_counter()
    audio = speaker.generate("A cameo is a small carving in relief.", request)
    times.append(time.perf_counter() - start)
print(min(times), *audio.samples)
