# Redis with safe settings, and a start that mends a log file which a crash cut short.
FROM redis:8
RUN apt-get update && apt-get install -y --no-install-recommends python3 && rm -rf /var/lib/apt/lists
COPY docker/redis.conf docker/start_redis.py tracefield/embedded/aof.py /opt/tracefield/
USER redis
WORKDIR /data
ENTRYPOINT ["python3", "/opt/tracefield/start_redis.py"]
