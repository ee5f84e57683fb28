-- Takes up to `size` values from the counter `key`, none above `limit`, and keeps the key for at least
-- `keep` seconds. Returns how many values it took and the last of them, or nil if the key holds no
-- counter. All checks come before the first write, so a key that gives no value is left unchanged.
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
-- TTL is -1 for a key with no expiry. A longer expiry that another client has set is left alone.
if redis.call('TTL', key) < keep then
  redis.call('EXPIRE', key, keep)
end
return {size, last}
