"""Give a planner records many times over, which no loop does."""

import numpy as np

from unswayed._jit.routine import Routine
from unswayed.episodic import Record
from unswayed.episodic.planning.counts import count


def _count_all(size, counts, places, amounts):
    for i in range(size):
        record = Record(places[0, i], places[1, i], places[2, i], amounts[0, i], places[3, i])
        count(counts, record, amounts[1, i])


def feed(planner, h, state, action, reward, next_state, times=1):
    columns = np.reshape(np.broadcast_arrays(h, state, action, next_state, reward, times), (6, -1))
    planner.make_room(columns.shape[1])
    places, amounts = columns[:4].astype(np.int64), columns[4:].astype(float)
    Routine(_count_all, planner.counts, places, amounts).run(columns.shape[1])
