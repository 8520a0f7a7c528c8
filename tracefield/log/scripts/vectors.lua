-- Removes one payload's passages from a vector set, where they are named "seq:0", "seq:1"...

local function forget_vectors(key, seq)
  local passage = 0
  -- A server without vector sets has no VREM, and nothing to remove.
  while redis.pcall('VREM', key, seq .. ':' .. passage) == 1 do passage = passage + 1 end
  -- Redis drops a set with its last element, and that must not pass for a lost key.
  if passage > 0 and redis.call('EXISTS', key) == 0 then
    -- A cluster that is moving the slot may refuse this, which costs only a rebuild.
    redis.pcall('SREM', string.match(key, '.*}:') .. 'derived', key)
  end
end
