-- Runs several reads at one instant. KEYS[1]: meta. ARGV: incarnation, then the reads as msgpack.
-- Replies nothing if the mission is gone, else {now, each read's reply...}.
--
-- Besides Redis's own commands, two reads follow a range of a sorted set:
--   {'ROWS', set, first, last, prefix, skip}: the hash at prefix .. member, less `skip` characters
--   {'PAGES', set, first, last, hash...}: the members, then those fields of each hash

if redis.call('HGET', KEYS[1], 'incarnation') ~= ARGV[1] then return end
local time = redis.call('TIME')
local replies = {time[1] * 1000000 + time[2]}

local function follow(read)
  local members, found = redis.call('ZRANGE', read[2], read[3], read[4]), {}
  if read[1] == 'ROWS' then
    for n, member in ipairs(members) do
      found[n] = redis.call('HGETALL', read[5] .. string.sub(member, read[6] + 1))
    end
    return found
  end
  found[1] = members
  for position = 5, #read do
    local pages = {}
    for n, member in ipairs(members) do pages[n] = redis.call('HGET', read[position], member) end
    found[#found + 1] = pages
  end
  return found
end

for n, read in ipairs(cmsgpack.unpack(ARGV[2])) do
  if read[1] == 'ROWS' or read[1] == 'PAGES' then
    replies[n + 1] = follow(read)
  else
    replies[n + 1] = redis.call(unpack(read))
  end
end
return replies
