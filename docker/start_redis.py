"""Starts Redis on the data in the working folder, with the password in $REDIS_PASSWORD.

Arguments go on to redis-server. `aof` is tracefield/embedded/aof.py, which the image puts here.
"""

import os
import re
import sys
from pathlib import Path

import aof

password = os.environ.get("REDIS_PASSWORD", "")
# The password also goes into a URL, where other characters would need encoding.
if not re.fullmatch(r"[A-Za-z0-9._~-]{1,512}", password):
    sys.exit("set REDIS_PASSWORD to letters and digits, such as those of: openssl rand -hex 24")

try:
    dropped = aof.drop_unfinished_write(aof.parts(Path.cwd())[-1])
except FileNotFoundError:  # The first start.
    dropped = 0
if dropped:
    print(f"dropped {dropped} bytes of a write that a crash cut short", flush=True)

# On standard input, the password stays out of the list of processes.
reading, writing = os.pipe()
os.write(writing, f"requirepass {password}\n".encode())
os.dup2(reading, 0)
settings = str(Path(__file__).with_name("redis.conf"))
os.execvp("redis-server", ["redis-server", settings, *sys.argv[1:], "-"])
