import threading

from pacebridge.core.parallel import Parallel, limited_by, map_ahead


def test_reading_ahead_keeps_to_the_cores_that_were_asked_for():
    def meet_another(barrier):
        try:
            return barrier.wait(timeout) >= 0
        except threading.BrokenBarrierError:
            return False

    for jobs, timeout in ((1, 0.05), (2, 60)):  # noqa: B007
        with limited_by(Parallel(jobs=jobs)):
            met = list(map_ahead(meet_another, [threading.Barrier(2)] * 2))
        assert met == [jobs == 2] * 2
