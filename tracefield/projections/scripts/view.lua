-- Runs several reads at one instant. KEYS[1]: meta. ARGV: incarnation, then the reads as msgpack.
-- Replies nothing if the mission is gone, the name of a key that a read needs if that is lost,
-- and else {now, each read's reply...}.
--
-- Besides Redis's own commands, two reads follow a range of a sorted set:
--   {'ROWS', set, first, last, prefix, skip}: the hash at prefix .. member, less `skip` characters
--   {'PAGES', set, first, last, hash...}: the members, then those fields of each hash
-- A third, {'LOST'}, gives the projections that have lost a key that their rows share.

if redis.call('HGET', KEYS[1], 'incarnation') ~= ARGV[1] then return end
local time = redis.call('TIME')
local replies = {time[1] * 1000000 + time[2]}

local needed = {}

local function follow(read)
  local members, found = redis.call('ZRANGE', read[2], read[3], read[4]), {}
  if read[1] == 'ROWS' then
    for n, member in ipairs(members) do
      local key = read[5] .. string.sub(member, read[6] + 1)
      found[n] = redis.call('HGETALL', key)
      if #found[n] == 0 then needed[#needed + 1] = key end
    end
    return found
  end
  found[1] = members
  for position = 5, #read do
    local pages = {}
    needed[#needed + 1] = read[position]
    for n, member in ipairs(members) do pages[n] = redis.call('HGET', read[position], member) end
    found[#found + 1] = pages
  end
  return found
end

local function incomplete()
  local keys = shared_keys()
  if not is_derived_lost() then keys = lost_among(keys) end
  for n, key in ipairs(keys) do keys[n] = projection_of(key) end
  return keys
end

for n, read in ipairs(cmsgpack.unpack(ARGV[2])) do
  if read[2] and projection_of(read[2]) then needed[#needed + 1] = read[2] end
  if read[1] == 'LOST' then
    replies[n + 1] = incomplete()
  elseif read[1] == 'ROWS' or read[1] == 'PAGES' then
    replies[n + 1] = follow(read)
  else
    replies[n + 1] = redis.call(unpack(read))
  end
end
if #needed > 0 and is_derived_lost() then return DERIVED end
return lost_among(needed)[1] or replies
