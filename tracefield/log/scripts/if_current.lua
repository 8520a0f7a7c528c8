-- Goes before delete.lua, and stops it if the log has grown. ARGV[2]: the last seq known.

local current = redis.call('HMGET', KEYS[1], 'incarnation', 'seq')
if current[1] == ARGV[1] and current[2] ~= ARGV[2] then return 'stale' end
