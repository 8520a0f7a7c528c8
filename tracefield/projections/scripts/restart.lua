-- Has projections made again from nothing. A full server refuses this, as it would their batches.
-- KEYS: meta, checkpoints. ARGV: incarnation, then the projections, or none for all.

if redis.call('HGET', KEYS[1], 'incarnation') ~= ARGV[1] then return end
if #ARGV == 1 then return redis.call('UNLINK', KEYS[2]) end
return redis.call('HDEL', KEYS[2], unpack(ARGV, 2))
