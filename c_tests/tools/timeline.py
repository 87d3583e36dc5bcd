#!/usr/bin/env python3
"""Checks a trace of timeline.c. usage: timeline.py FILE whole|killed"""

import json
import sys

with open(sys.argv[1]) as file:
    events = json.load(file)


def having(**fields):
    return [event for event in events if fields.items() <= event.items()]


def call_around(event):
    own = having(pid=event["pid"], tid=event["tid"])
    spans = [(it["ts"], it["ts"] + it["dur"], it["name"]) for it in own if it["ph"] == "X"]
    edges = [sorted((it for it in own if it["ph"] == phase), key=lambda it: it["ts"]) for phase in "BE"]
    spans += [(begin["ts"], end["ts"], begin["name"]) for begin, end in zip(*edges)]
    return next((start, name) for start, end, name in spans if start <= event["ts"] <= end)


assert sorted(it["pid"] for it in having(name="process_name")) == [0, 1]
if sys.argv[2] == "killed":
    assert len(having(ph="B", name="MPI_Recv")) == 2 and not having(ph="E", name="MPI_Recv")
    sys.exit()

starts, ends = having(ph="s"), {it["id"]: it for it in having(ph="f")}
assert len(starts) == 24 and {it["id"] for it in starts} == set(ends) and len(ends) == 24
assert {it["args"]["communicator"] for it in starts} == {'<b>"halo"\\\n'}
assert {call_around(it)[1] for it in starts} == {"MPI_Send"} and all(it["ts"] < ends[it["id"]]["ts"] for it in starts)
for first, second, long in zip(starts[::3], starts[1::3], starts[2::3]):
    calls = [call_around(ends[it["id"]]) for it in (second, first, long)]
    assert [name for _, name in calls] == ["MPI_Recv", "MPI_Recv", "the helper stands in"], calls
    assert calls[0] < calls[1], calls
assert [it["args"] for it in having(ph="b", name="received while away")] == [{"peer": 0, "bytes": 16 << 20}] * 8
assert len(having(ph="b")) == len(having(ph="e")) and len(having(ph="B")) == len(having(ph="E"))
probes = having(pid=0, name="MPI_Iprobe", ph="X") + having(pid=0, name="MPI_Iprobe", ph="B")
assert sum(it.get("args", {}).get("calls", 1) for it in probes) == 20000 and len(probes) < 10000
assert having(pid=0, tid=probes[0]["tid"], name="thread_name")[0]["args"]["name"] == 'a "poller"'
