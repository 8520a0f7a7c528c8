-- Shared by the scripts that use projections. KEYS[1]: meta.
--
-- The set `derived` names the checkpoints, and just those of the projections' keys that exist. So
-- one that is named and missing is lost: something other than a batch has deleted it.

local PREFIX = string.match(KEYS[1], '.*}:')
local DERIVED, CHECKPOINTS = PREFIX .. 'derived', PREFIX .. 'checkpoints'
local KEYS_PER_COMMAND = 256
-- Each projection's keys, but for those that hold a single pattern, claim or agent.
local SHARED_KEYS = {
  field = {'state', 'order'},
  vectors = {'set', 'patterns'},
  medium = {
    'state', 'nodes', 'edges', 'pheromone', 'resolution', 'flags',
    'peaks:raw', 'peaks:damped', 'peaks:raw:unfinished', 'peaks:damped:unfinished',
  },
  claims = {'order'},
  activity = {'summary:mission', 'order'},
}

local function projection_of(key)
  local name = string.match(key, '^(%a+):', #PREFIX + 1)
  return SHARED_KEYS[name] and name
end

local function shared_keys()
  local keys = {}
  for name, ends in pairs(SHARED_KEYS) do
    for _, ending in ipairs(ends) do keys[#keys + 1] = PREFIX .. name .. ':' .. ending end
  end
  return keys
end

local function is_derived_lost()
  return redis.call('SISMEMBER', DERIVED, CHECKPOINTS) == 0
    and redis.call('EXISTS', CHECKPOINTS, unpack(shared_keys())) > 0
end

local function missing_among(keys)
  local missing = {}
  for first = 1, #keys, KEYS_PER_COMMAND do
    local last = math.min(#keys, first + KEYS_PER_COMMAND - 1)
    if redis.call('EXISTS', unpack(keys, first, last)) <= last - first then
      for n = first, last do
        if redis.call('EXISTS', keys[n]) == 0 then missing[#missing + 1] = keys[n] end
      end
    end
  end
  return missing
end

local function lost_among(keys)
  local named = {}
  for first = 1, #keys, KEYS_PER_COMMAND do
    local last = math.min(#keys, first + KEYS_PER_COMMAND - 1)
    for n, is_named in ipairs(redis.call('SMISMEMBER', DERIVED, unpack(keys, first, last))) do
      if is_named == 1 then named[#named + 1] = keys[first + n - 1] end
    end
  end
  local lost = {}
  for _, key in ipairs(missing_among(named)) do
    -- Completing a mission destroys its vector set.
    if key ~= PREFIX .. 'vectors:set' or redis.call('HEXISTS', KEYS[1], 'closed') == 0 then
      lost[#lost + 1] = key
    end
  end
  return lost
end
