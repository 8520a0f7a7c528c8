-- Renews one worker's lease, and replies with the workers whose leases hold.
-- KEYS[1]: a sorted set of workers, by the millisecond at which each lease ends.
-- ARGV: the worker or '', and the lease's length in milliseconds.

local time = redis.call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)
if ARGV[1] ~= '' then
  redis.call('ZREMRANGEBYSCORE', KEYS[1], '-inf', now)
  redis.call('ZADD', KEYS[1], now + ARGV[2], ARGV[1])
  redis.call('PEXPIRE', KEYS[1], ARGV[2])
end
return redis.call('ZRANGE', KEYS[1], now + 1, '+inf', 'BYSCORE')
