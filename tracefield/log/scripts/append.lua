-- Appends the ticks that are due, then the caller's events, and replies with what it has not seen.
-- KEYS[4]: calls. KEYS[5], to erase or close: the vector set.
-- ARGV[2...]: for each event, the end of its record, and its payload or ''.
-- Replies {status, last seq, now, records, patterns, seq of the first event, its `at`}.
-- For a repeated call, that event's whole record stands in place of its `at`; with no events,
-- the time of the next tick does, if one is to come.
--
-- An error rolls nothing back, so every refusal comes before the first write of an event.

local CALLS, VECTORS = KEYS[4], KEYS[5]
local IDLE = 15 * 60 * 1000000
local MOST_FOR_A_DEADLINE = 24 * 3600 * 1000000
local NO_WRITER = '\196\0\0\196\0\192' -- No call, nothing seen, no payload.

local now = clock()
local original = request.call and redis.call('HGET', CALLS, request.call)

if request.create and not original then
  if redis.call('EXISTS', META, LOG) > 0 then return {'taken'} end
  redis.call('HSET', META, 'incarnation', request.incarnation, 'seq', 0, 'at', 0, 'time', 0,
    'created_at', digits(now), 'ticked_to', digits(now), 'ages_until', digits(now),
    unpack(request.create))
end

local meta = redis.call('HMGET', META, 'incarnation', 'seq', 'at', 'closed', 'time',
  'tick_length', 'ticked_to', 'ages_until', 'deadline')
if meta[1] ~= request.incarnation and not request.create then return {'gone'} end
local seq, at, closed, time = tonumber(meta[2]), tonumber(meta[3]), meta[4], tonumber(meta[5])
local tick_length, ticked_to = tonumber(meta[6]), tonumber(meta[7])
local ages_until, deadline = tonumber(meta[8]), tonumber(meta[9]) or 0
if has_diverged(seq, at) then return {'diverged'} end
now = math.max(now, at)
local seq_before = seq
-- What this call appends. A writer that has seen the rest is answered with no read of the log.
local new_records, new_patterns = {}, {}

local function append(ending, payload)
  seq, at = seq + 1, math.max(now, at + 1)
  local number, record = digits(seq), struct.pack('>BBI8BI8', 0x97, 0xcf, seq, 0xcf, at) .. ending
  redis.call('XADD', LOG, number .. '-0', 'e', record)
  new_records[seq - seq_before] = record
  if payload == '' then return end
  redis.call('HSET', PAYLOADS, number, payload)
  if request.with_patterns and injects(record) then
    new_patterns[#new_patterns + 1] = number
    new_patterns[#new_patterns + 1] = payload
  end
end

local function reply(status, first, start)
  if seq > seq_before then
    redis.call('HSET', META, 'seq', digits(seq), 'at', digits(at), 'time', time,
      'ticked_to', digits(ticked_to), 'ages_until', digits(ages_until), 'deadline', deadline)
    -- Only a hint, so a login that may not publish can still write.
    redis.pcall('PUBLISH', 'tracefield:appended', string.match(META, '{(.*)}'))
  end
  local found, patterns = new_records, new_patterns
  if request.after ~= seq_before or #found > request.limit then found, patterns = page(seq) end
  return {status, seq, math.max(now, at), found, patterns, first or 0, start or ''}
end

if original then
  local entry = records(original, original)[1]
  return reply('repeat', tonumber(original), entry and entry[2][2])
end
if closed and #ARGV > 1 and not request.even_if_closed then return {'closed'} end

if tick_length > 0 and not closed then
  local due = math.floor((math.min(now, ages_until) - ticked_to) / tick_length)
  if due > 0 then
    append('\148\164tick\192' .. struct.pack('>Bd', 0xcb, due) .. '\195' .. NO_WRITER, '')
    time, ticked_to = time + due, ticked_to + due * tick_length
  end
end
if #ARGV == 1 then
  local next_tick = ticked_to + tick_length
  return reply('ok', 0, tick_length > 0 and not closed and next_tick <= ages_until and next_tick)
end
if request.only_if_current and seq ~= request.only_if_current then return reply('stale') end

local function erase(payload)
  -- Once the hash is empty, a cluster that is moving this slot refuses to touch it.
  redis.pcall('HDEL', PAYLOADS, payload)
  forget_vectors(VECTORS, payload)
end

if request.erase then
  for _, erased in ipairs(request.erase) do erase(digits(erased)) end
end
if request.erase_content then
  -- The eraser cannot list the copies that were injected since it last read the log.
  for _, entry in ipairs(records(request.erase_listed_to + 1, seq)) do
    local record = entry[2][2]
    if injects(record) and string.find(record, request.erase_content, 1, true) then
      erase(string.match(entry[1], '%d+'))
    end
  end
end
if request.purge then redis.call('UNLINK', PAYLOADS) end
if request.close then
  redis.call('HSET', META, 'closed', 1)
  redis.call('UNLINK', VECTORS)
end

local first, first_at = seq + 1, math.max(now, at + 1)
for position = 2, #ARGV, 2 do append(ARGV[position], ARGV[position + 1]) end
redis.call('HSET', CALLS, request.call, digits(first))

if not request.changes_nothing then
  -- The time since the mission stopped ageing is skipped, never made up.
  ticked_to = ticked_to + math.max(0, now - ages_until)
  time, deadline = time + (request.units or 0), math.max(deadline, request.deadline or 0)
  local deadline_passes = ticked_to + math.ceil(deadline - time) * tick_length
  ages_until = math.max(now + IDLE, math.min(deadline_passes, now + IDLE + MOST_FOR_A_DEADLINE))
end
return reply('ok', first, first_at)
