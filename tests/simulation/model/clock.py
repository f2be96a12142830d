"""Time, processes and locks. One thread runs at a time, until it waits, and time passes only when all are waiting."""

from contextlib import contextmanager
from math import inf

from greenlet import GreenletExit, getcurrent, greenlet

from host.contract.errors import Problem

MOST_READS_AT_ONCE = 5000
TICK = 5  # a sleep may always last longer than was asked, and with this one a start takes few polls


def never():
    return False


class Process:
    def __init__(self, name, environment):
        self.name, self.environment = name, environment
        self.has_ended = self.has_failed = False
        self.result = None  # or the problem with which it failed

    def kill(self):
        if not self.has_ended:
            self.has_ended = self.has_failed = True


class Thread(greenlet):
    wake_at, until = 0, staticmethod(never)


class Clock:
    def __init__(self):
        self.now = 1_800_000_000
        self._threads, self._locks, self._test = [], {}, getcurrent()
        self._outside, self._reads = Process("test", {}), 0

    @property
    def process(self):
        return getattr(getcurrent(), "process", self._outside)

    def spawn(self, name, work, environment=None):
        process = Process(name, environment or {})

        def main():
            process.result = work()
            process.has_ended = True

        self.add_thread(process, main)
        return process

    def add_thread(self, process, work):
        """A problem ends the process. Any other exception fails the test."""

        def run():
            self.require_alive()
            try:
                work()
            except (Problem, OSError) as problem:
                process.result = problem
                process.kill()

        thread = Thread(run, self._test)
        thread.process = process
        self._threads.append(thread)
        return thread

    def require_alive(self):
        """A killed process does nothing more, not even in a `finally`."""
        if self.process.has_ended:
            raise GreenletExit

    def count_a_read(self):
        self._reads += 1
        assert self._reads < MOST_READS_AT_ONCE, "a loop that does not wait never ends"

    def kill_all(self):
        for thread in self._threads:
            thread.process.kill()

    def clear(self):
        self.kill_all()
        while self._threads:
            self._threads.pop().throw()

    def sleep(self, seconds):
        self.wait(max(seconds, TICK))

    def wait(self, seconds=inf, until=never):
        """Returns whether the condition holds."""
        self.require_alive()
        if (thread := getcurrent()) is self._test:
            self._run(self.now + seconds, until)
        elif not until():
            thread.wake_at, thread.until = self.now + seconds, until
            self._test.switch()
            self.require_alive()
        return until()

    @contextmanager
    def locked(self, folder):
        self.wait(until=lambda: folder not in self._locks or self._locks[folder].has_ended)
        self._locks[folder] = self.process
        try:
            yield
        finally:
            if self._locks.get(folder) is self.process:
                del self._locks[folder]

    def _run(self, deadline, until):
        while not until():
            if (thread := self._next_to_run()) is not None:
                self._threads.remove(thread)
                self._threads.append(thread)
                thread.switch()
                if thread.dead:
                    self._threads.remove(thread)
            elif self.now >= deadline:
                return
            else:
                self.now = min([deadline, *(thread.wake_at for thread in self._threads)])
                self._reads = 0
                assert self.now < inf, "all processes wait for each other"

    def _next_to_run(self):
        for thread in self._threads:
            if thread.wake_at <= self.now or thread.process.has_ended or thread.until():
                return thread
        return None
