-- Deletes a mission, unless its id has since been given to another.
-- KEYS: meta, the set of derived keys, then the mission's other keys.
-- ARGV: incarnation, or '' for what is left of a mission that has lost its meta hash.

if (redis.call('HGET', KEYS[1], 'incarnation') or '') ~= ARGV[1] then return end
for _, key in ipairs(redis.call('SMEMBERS', KEYS[2])) do redis.call('UNLINK', key) end
redis.call('UNLINK', unpack(KEYS))
