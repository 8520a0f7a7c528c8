-- Replies {status, last seq, now, records, patterns}.

local meta = redis.call('HMGET', META, 'incarnation', 'seq', 'at')
if meta[1] ~= request.incarnation then return {'gone'} end
local seq, at = tonumber(meta[2]), tonumber(meta[3])
if not seq or not at then return {'damaged'} end
if has_diverged(seq, at) then return {'diverged'} end
local found, patterns = page(seq)
return {'ok', seq, math.max(clock(), at), found, patterns}
