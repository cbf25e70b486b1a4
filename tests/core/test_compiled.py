import gc
import os

import jax
import numpy as np
import pytest
from support import compilations, python

from polytrain.core.compiled import PROGRAMS_KEPT, compiled


def test_equal_values_of_different_types_are_different_programs():
    echo = compiled(lambda x, setting: (x, setting))
    assert [type(echo(np.zeros(1), v)[1]) for v in (1, True, 1.0)] == [int, bool, float]


def test_old_programs_are_dropped_so_that_memory_stays_flat():
    double, client = compiled(lambda x: 2 * x), jax.devices()[0].client

    def live_after(sizes):
        for size in sizes:
            double(np.zeros(size))
        gc.collect()
        return len(client.live_executables())

    full = live_after(range(1, PROGRAMS_KEPT + 1))
    assert live_after(range(100, 130)) <= full
    with compilations() as seen:
        double(np.ones(129))
    assert not seen


@pytest.mark.skipif(not hasattr(os, "sched_getaffinity"), reason="counts cores as Linux does")
@pytest.mark.parametrize("order", ["polytrain, jax", "jax, polytrain"])
def test_import_gives_each_core_a_device_unless_the_user_chose(order):
    code = f"import {order}; print(jax.device_count('cpu'))"
    assert python(code, JAX_NUM_CPU_DEVICES=None) == str(len(os.sched_getaffinity(0)))
    assert python(code, JAX_NUM_CPU_DEVICES="3") == "3"
