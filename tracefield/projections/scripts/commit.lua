-- Writes one batch and its checkpoints, if those are still the ones that the worker expects.
-- KEYS[4]: checkpoints. KEYS[5]: derived. KEYS[6...]: every key that the batch writes.
-- ARGV[2]: {projection, expected checkpoint, new one} for each.
-- ARGV[3]: an element that the vector set must have, or ''. Then each command's length and words.
-- Replies {'ok'}, {'overtaken'}, {'gone'} or {'diverged'}.

local moves, written = cmsgpack.unpack(ARGV[2]), {}
for position = 6, #KEYS do written[position - 5] = KEYS[position] end

local meta = redis.call('HMGET', META, 'incarnation', 'seq', 'at', 'closed')
if meta[1] ~= request.incarnation then return {'gone'} end
if has_diverged(tonumber(meta[2]), tonumber(meta[3])) then return {'diverged'} end
for _, move in ipairs(moves) do
  if tonumber(redis.call('HGET', CHECKPOINTS, move[1]) or 0) ~= move[2] then return {'overtaken'} end
end

-- Writing to a lost key would leave a part of it that passes for the whole.
if is_derived_lost() then return {'overtaken'} end
for _, key in ipairs(lost_among(written)) do
  local projection = projection_of(key)
  if tonumber(redis.call('HGET', CHECKPOINTS, projection) or 0) > 0 then
    redis.call('HDEL', CHECKPOINTS, projection)
    return {'overtaken'}
  end
end

-- A rebuild can come back to the same checkpoint with fewer of a long text's passages.
if ARGV[3] ~= '' and not meta[4] and not redis.call('VEMB', PREFIX .. 'vectors:set', ARGV[3]) then
  return {'overtaken'}
end

local function clear(projection)
  for _, key in ipairs(redis.call('SMEMBERS', DERIVED)) do
    if projection_of(key) == projection then
      redis.call('UNLINK', key)
      redis.call('SREM', DERIVED, key)
    end
  end
end

-- An error rolls nothing back. A checkpoint left at 0 has the next batch start from nothing.
local unset, reached = {}, {}
for position, move in ipairs(moves) do
  unset[2 * position - 1], unset[2 * position] = move[1], 0
  reached[2 * position - 1], reached[2 * position] = move[1], digits(move[3])
end
redis.call('SADD', DERIVED, CHECKPOINTS)
redis.call('HSET', CHECKPOINTS, unpack(unset))
for _, move in ipairs(moves) do
  if move[2] == 0 then clear(move[1]) end
end
for first = 6, #KEYS, CHUNK do
  redis.call('SADD', DERIVED, unpack(KEYS, first, math.min(#KEYS, first + CHUNK - 1)))
end

local position = 4
while position <= #ARGV do
  local last, command, key = position + ARGV[position], ARGV[position + 1], ARGV[position + 2]
  if command == 'FORGET' then
    forget_vectors(key, ARGV[last])
  elseif command == 'DROP' then
    redis.call('UNLINK', key)
  -- A vector that was erased, or whose set was destroyed, since the worker read it stays gone.
  elseif command ~= 'VADD' or (
    not meta[4] and redis.call('HEXISTS', PAYLOADS, string.match(ARGV[position + 5], '%d+')) == 1
  ) then
    redis.call(unpack(ARGV, position + 1, last))
  end
  position = last + 1
end
for _, key in ipairs(missing_among(written)) do redis.call('SREM', DERIVED, key) end
redis.call('HSET', CHECKPOINTS, unpack(reached))
return {'ok'}
