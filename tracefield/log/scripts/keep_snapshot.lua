-- Stores a snapshot, then thins the others where they stand closest until all fit the budget.
-- KEYS: meta, snapshots. ARGV: incarnation, seq, snapshot, most bytes, most snapshots.

if redis.call('HGET', KEYS[1], 'incarnation') ~= ARGV[1] then return end
redis.call('HSET', KEYS[2], ARGV[2], ARGV[3])

local seqs, size = redis.call('HKEYS', KEYS[2]), 0
table.sort(seqs, function(a, b) return tonumber(a) < tonumber(b) end)
for _, seq in ipairs(seqs) do size = size + redis.call('HSTRLEN', KEYS[2], seq) end

while #seqs > 1 and (size > tonumber(ARGV[4]) or #seqs > tonumber(ARGV[5])) do
  local closest, smallest_gap = 1, math.huge
  for position = 1, #seqs - 1 do
    local gap = seqs[position + 1] - (seqs[position - 1] or 0)
    if gap < smallest_gap then closest, smallest_gap = position, gap end
  end
  size = size - redis.call('HSTRLEN', KEYS[2], seqs[closest])
  redis.call('HDEL', KEYS[2], table.remove(seqs, closest))
end
