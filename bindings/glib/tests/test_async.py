import gc
from concurrent.futures import ThreadPoolExecutor
from threading import Timer

import numpy as np
from gi.repository import Cameo, Gio, GLib

from support import FOR_EVER, count, counter, listed, refused, spin, start, tensor

CANCELLED = Gio.IOErrorEnum.CANCELLED


def tick(times: int) -> None:
    ticks = []
    GLib.timeout_add(1, lambda: ticks.append(None) or len(ticks) < times)
    spin(lambda: len(ticks) == times)


def test_the_main_loop_ticks_during_a_run_until_that_is_cancelled() -> None:
    model, cancellable = counter(), Gio.Cancellable()
    endless = start(model, count(FOR_EVER), cancellable)
    tick(50)
    assert endless.result is None
    assert len(model.get_inputs()) == 2 and listed(model.clone().run(count(2))["end"]) == 2
    cancellable.cancel()
    with refused(CANCELLED):
        endless.outputs()
    assert listed(model.run(count(3))["end"]) == 3


def test_a_blocking_run_is_cancelled_from_another_thread() -> None:
    cancellable = Gio.Cancellable()
    Timer(0.02, cancellable.cancel).start()
    with refused(CANCELLED):
        counter().run(count(FOR_EVER), cancellable)


def test_a_cancelled_run_does_not_wait_for_its_turn() -> None:
    model, first, second = counter(), Gio.Cancellable(), Gio.Cancellable()
    endless, waiting = start(model, count(FOR_EVER), first), start(model, count(1), second)
    last = start(model, count(2))
    Timer(0.02, second.cancel).start()
    with refused(CANCELLED):
        model.run(count(1), second)
    with refused(CANCELLED):
        waiting.outputs()
    assert endless.result is None and last.result is None
    first.cancel()
    assert listed(last.outputs()["end"]) == 2


def test_a_timeout() -> None:
    model = counter()
    model.props.timeout = 10
    with refused(Cameo.Error.DEADLINE_EXCEEDED, "[timeout]"):
        start(model.clone(), count(FOR_EVER)).outputs()


def test_a_model_that_is_dropped_lasts_as_long_as_its_run() -> None:
    model, cancellable, outcomes = counter(), Gio.Cancellable(), []
    model.run_async(count(FOR_EVER), cancellable, lambda _, result: outcomes.append(result.had_error()))
    model.run_async(count(5), None, lambda source, result: outcomes.append(listed(source.run_finish(result)["end"])))
    model.run_async(count(5), None, None)
    model.run_dispose()
    del model
    gc.collect()
    tick(5)
    cancellable.cancel()
    spin(lambda: len(outcomes) == 2)
    assert set(outcomes) == {True, 5}


def test_overlapping_runs_get_their_own_results() -> None:
    model = counter()
    inputs, runs = Cameo.Inputs(), []
    inputs["steps"] = np.array(100)
    for n in range(200):
        inputs["start"] = np.float32(n)
        runs.append(start(model, inputs))
    with ThreadPoolExecutor(4) as threads:
        assert list(threads.map(lambda n: listed(model.run(count(n))["end"]), range(200))) == list(range(200))
    assert [listed(run.outputs()["end"]) for run in runs] == list(range(100, 300))


def test_runs_advance_a_state_in_the_order_of_their_calls() -> None:
    model = counter(start=("end", None))
    runs = [start(model, {"steps": tensor(steps, np.int64)}) for steps in range(100)]
    assert listed(model.get_state("start")) == sum(range(100))
    assert [listed(run.outputs()["end"]) for run in runs] == np.cumsum(range(100)).tolist()


def test_a_late_cancel_never_hides_a_change_of_state() -> None:
    stateless, stateful, cancellable = counter(), counter(start=("end", None)), Gio.Cancellable()
    runs = [start(model, count(1), cancellable) for model in (stateless, stateful)]
    for run in runs:
        run.wait()
    cancellable.cancel()
    with refused(CANCELLED):
        runs[0].outputs()
    assert listed(runs[1].outputs()["end"]) == 1


def test_a_result_is_taken_once_and_by_its_own_call() -> None:
    model = counter()
    result = start(model, count(1)).wait()
    for finish in (counter().run_finish, Cameo.Model.load_finish, Cameo.Tokenizer.load_finish):
        with refused(Cameo.Error.INVALID_ARGUMENT):
            finish(result)
    assert listed(model.run_finish(result)["end"]) == 1
    with refused(Cameo.Error.FAILED_PRECONDITION):
        model.run_finish(result)
