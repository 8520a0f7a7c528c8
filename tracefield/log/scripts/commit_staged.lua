-- Makes a staged import the mission. Replies 'ok', 'taken' or 'lost'.
-- KEYS: the staged log, payloads and calls; the mission's log, payloads, calls, snapshots and meta.
-- ARGV: incarnation, the staged keys' sizes, then the meta hash's names and values.

local META = KEYS[8]
if redis.call('HGET', META, 'incarnation') == ARGV[1] then return 'ok' end
if redis.call('EXISTS', META, KEYS[4]) > 0 then return 'taken' end
for position, command in ipairs({'XLEN', 'HLEN', 'HLEN'}) do
  if redis.call(command, KEYS[position]) ~= tonumber(ARGV[position + 1]) then return 'lost' end
end

redis.call('UNLINK', KEYS[5], KEYS[6], KEYS[7])
for position = 1, 3 do
  if redis.call('PERSIST', KEYS[position]) == 1 then
    redis.call('RENAME', KEYS[position], KEYS[position + 3])
  end
end
redis.call('HSET', META, 'incarnation', ARGV[1], unpack(ARGV, 5))
-- It arrives idle, so no time passes until its next change.
local at = redis.call('HGET', META, 'at')
redis.call('HSET', META, 'ticked_to', at, 'ages_until', at)
redis.pcall('PUBLISH', 'tracefield:appended', string.match(META, '{(.*)}'))
return 'ok'
