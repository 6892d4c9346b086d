"""The zoo under CAMEO_ISA=avx2, beside Cameo with AVX-512."""

from statistics import geometric_mean

import zoo
from engines import Cameo
from laps import Lane, race
from page import Table, library_says
from suites import Report, Settings, Skipped

MODELS = zoo.RACED


def run(settings: Settings) -> Report:
    if not library_says(settings.library, "instruction_set").startswith("avx512"):
        raise Skipped("it needs a processor with AVX-512")
    table, ratios = Table("Model", "AVX2, ms", "AVX-512, ms", "Ratio"), []
    for name in settings.models:
        case, engines = zoo.case(name), (Cameo(isa="avx2"), Cameo())
        narrow, wide = race([Lane(engine, case, 1, zoo.tolerance(name)) for engine in engines], settings.rounds)
        ratios.append(narrow.run_ms / wide.run_ms)
        table.add(name, narrow.run_ms, wide.run_ms, ratios[-1])
    return Report(f"{table}\n\nAVX2 takes {geometric_mean(ratios):.2f}× as long, and at most {max(ratios):.2f}×.", ())
