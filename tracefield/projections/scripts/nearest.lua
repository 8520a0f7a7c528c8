-- KEYS: checkpoints, the vector set. ARGV: a float32 vector, how many neighbours.
-- Replies {the set's checkpoint, its size, {element, score...}}, or zeros if there is no set.

if redis.call('EXISTS', KEYS[2]) == 0 then return {0, 0, {}} end
local size = redis.call('VCARD', KEYS[2])
local count = math.min(size, tonumber(ARGV[2]))
local search = {'VSIM', KEYS[2], 'FP32', ARGV[1], 'WITHSCORES', 'COUNT', count}
-- For this much of the set a scan is quicker than the graph, and misses nothing.
if count * 20 >= size then search[#search + 1] = 'TRUTH' end
return {tonumber(redis.call('HGET', KEYS[1], 'vectors') or 0), size, redis.call(unpack(search))}
