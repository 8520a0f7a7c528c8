-- Removes one payload's passages from a vector set, where they are named "seq:0", "seq:1"...

local function forget_vectors(key, seq)
  local passage = 0
  -- A server without vector sets has no VREM, and nothing to remove.
  while redis.pcall('VREM', key, seq .. ':' .. passage) == 1 do passage = passage + 1 end
end
