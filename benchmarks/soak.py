"""Check that memory stays flat over 10⁹ batched steps and 10⁶ single ones."""

import resource
import sys

import workloads

import fasp_envs as fasp

ALLOWED_GROWTH = 2 * 1024  # kilobytes, after the first hundredth of the run


def main():
    grew = False
    for name, work, steps in (
        ("batch_env", workloads.batch("SyncSoccer"), 10**9),
        ("vector_env", workloads.vector(fasp.vector_env("SyncSoccer", 4096)), 10**9),
        ("parallel_env", workloads.parallel(fasp.parallel_env("SyncSoccer", details=True)), 10**6),
        ("aec_env", workloads.aec(fasp.aec_env("StaleSoccer")), 10**6),
        ("gym_env", workloads.single(fasp.gym_env("TeamSoccer")), 10**6),
    ):
        peaks = []
        while len(peaks) * work.units < steps:
            work.call()
            peaks.append(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)
        growth = peaks[-1] - peaks[len(peaks) // 100]
        print(f"{name}: {growth} kB more after {steps:,} steps", flush=True)
        grew |= growth > ALLOWED_GROWTH
    sys.exit(grew)


if __name__ == "__main__":
    main()
