-- One step of the scan that makes a lost `derived` again. ARGV: incarnation, the scan's cursor.
-- Replies with the next cursor, or nothing when there is no more to do.

if (redis.call('HGET', KEYS[1], 'incarnation') or '') ~= ARGV[1] then return end
if not is_derived_lost() then return end
local pattern = string.gsub(PREFIX, '[%*%?%[%]\\]', '\\%0') .. '*'
local cursor, keys = unpack(redis.call('SCAN', ARGV[2], 'MATCH', pattern, 'COUNT', 1000))
for _, key in ipairs(keys) do
  if projection_of(key) then redis.call('SADD', DERIVED, key) end
end
if cursor ~= '0' then return cursor end
-- Other keys may have gone meanwhile, unnoticed.
redis.call('UNLINK', CHECKPOINTS)
redis.call('SADD', DERIVED, CHECKPOINTS)
