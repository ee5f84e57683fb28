-- Takes up to ARGV[1] values of the counter KEYS[1], none above ARGV[2], and has it last at least
-- ARGV[3] seconds. Returns how many it took and the last of them, or nil if this is no counter.
-- It looks before it writes, so that a key which gives no value is left as it was.
local key, size, limit, keep = KEYS[1], tonumber(ARGV[1]), tonumber(ARGV[2]), tonumber(ARGV[3])

local kind = redis.call('TYPE', key).ok
if kind ~= 'string' and kind ~= 'none' then
  return false
end
local value = redis.call('GET', key) or '0'
if value ~= '0' and not string.match(value, '^[1-9]%d*$') then
  return false
end
size = math.min(size, limit - tonumber(value))
if size <= 0 then
  return {0, 0}
end

local last = redis.call('INCRBY', key, size)
-- TTL is -1 for a key with no expiry. A longer one that another client has set is left alone.
if redis.call('TTL', key) < keep then
  redis.call('EXPIRE', key, keep)
end
return {size, last}
