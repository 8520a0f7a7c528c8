-- Shared by the scripts that read a log. KEYS: meta, log, payloads. ARGV[1]: a `Request`.
--
-- A record is the msgpack array [seq, at, event, ...]. Both numbers take nine bytes, so `at` is
-- bytes 12 to 19 and the event's kind starts at byte 21.

local META, LOG, PAYLOADS = KEYS[1], KEYS[2], KEYS[3]
local request = cmsgpack.unpack(ARGV[1])
local PAGE_BYTES, CHUNK = 8 * 1024 * 1024, 256

local function digits(number)
  return string.format('%d', number)
end

local function clock()
  local time = redis.call('TIME')
  return time[1] * 1000000 + time[2]
end

local function records(first, last)
  return redis.call('XRANGE', LOG, digits(first), digits(last))
end

local function injects(record)
  return string.sub(record, 21, 27) == '\166inject' or string.sub(record, 21, 26) == '\165start'
end

-- Whether the last event that the reader folded is still the one at that place in the log.
local function has_diverged(seq, at)
  if not request.after_at or request.after == 0 then return false end
  if request.after >= seq then return request.after > seq or request.after_at ~= at end
  local entry = records(request.after, request.after)[1]
  return not entry or struct.unpack('>I8', entry[2][2], 12) ~= request.after_at
end

-- The records after the reader's last, and if it ranks, their patterns' payloads by seq.
local function page(seq)
  local last = math.min(seq, request.after + request.limit)
  local found, patterns, size, first = {}, {}, 0, request.after + 1
  while first <= last and size < PAGE_BYTES do
    local stop = math.min(last, first + CHUNK - 1)
    for _, entry in ipairs(records(first, stop)) do
      local record = entry[2][2]
      found[#found + 1] = record
      size = size + #record
      if request.with_patterns and injects(record) then
        local own = string.match(entry[1], '%d+')
        local payload = redis.call('HGET', PAYLOADS, own)
        if payload then
          patterns[#patterns + 1] = own
          patterns[#patterns + 1] = payload
          size = size + #payload
        end
      end
      if size >= PAGE_BYTES then break end
    end
    first = stop + 1
  end
  return found, patterns
end
