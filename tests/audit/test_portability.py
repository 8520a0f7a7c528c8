import json
import os
import random
import subprocess
import sys

from numpy._core._multiarray_umath import __cpu_dispatch__, __cpu_features__

from tests.support.activity import act

FOLD = """
import json, sys, tracefield
from numpy._core._multiarray_umath import __cpu_dispatch__, __cpu_features__
past = tracefield.load(sys.argv[1])
report = past.verify()
in_use = [name for name in __cpu_dispatch__ if __cpu_features__[name]]
print(json.dumps([past.digest(), report.ok, report.queries_checked, in_use]))
"""


def test_the_digest_is_the_same_without_avx_and_fma(mission, path):
    draw, medium = random.Random(0), mission.medium
    for _ in range(150):
        act(mission, draw)
    for number in range(100):
        medium.add_edge(f"n{number}", f"n{draw.randrange(600)}")
        curve = {"deadline": medium.time + draw.uniform(0, 90), "urgency_beta": draw.uniform(0, 5)}
        medium.deposit(f"n{number}", "a", draw.uniform(0, 9), "belief", **curve)
        mission.field.query("token leak")
        medium.tick(draw.uniform(0, 3))
    export, checked = mission.export(path), mission.verify().queries_checked

    plain = {
        "NPY_DISABLE_CPU_FEATURES": " ".join(filter(__cpu_features__.get, __cpu_dispatch__)),
        "GLIBC_TUNABLES": "glibc.cpu.hwcaps=-AVX,-AVX2,-FMA,-FMA4,-AVX512F",
        "OPENBLAS_CORETYPE": "Nehalem",
    }
    output = subprocess.check_output([sys.executable, "-c", FOLD, path], env=os.environ | plain)
    assert json.loads(output) == [export.digest, True, checked, []]
    assert checked >= 100
