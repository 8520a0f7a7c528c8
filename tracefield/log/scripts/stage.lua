-- Adds events to an import that is not visible yet. Replies with the three keys' sizes, or with
-- none if something staged earlier is gone.
-- KEYS: the staged log, payloads and calls. ARGV: seconds to keep them, their sizes so far, then
-- for each event its record, its payload or '', and its call's key or ''.

local function sizes()
  return {redis.call('XLEN', KEYS[1]), redis.call('HLEN', KEYS[2]), redis.call('HLEN', KEYS[3])}
end

local seq, before = tonumber(ARGV[2]), sizes()
for position = 1, 3 do
  if before[position] < tonumber(ARGV[position + 1]) then return {} end
end
if before[1] > seq then return before end -- Sent twice.

for position = 5, #ARGV, 3 do
  seq = seq + 1
  local number, payload, call = string.format('%d', seq), ARGV[position + 1], ARGV[position + 2]
  redis.call('XADD', KEYS[1], number .. '-0', 'e', ARGV[position])
  if payload ~= '' then redis.call('HSET', KEYS[2], number, payload) end
  if call ~= '' then redis.call('HSETNX', KEYS[3], call, number) end
end
for position = 1, 3 do redis.call('EXPIRE', KEYS[position], ARGV[1]) end
return sizes()
