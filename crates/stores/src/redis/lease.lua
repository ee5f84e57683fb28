-- Compare-and-set on fields of the hash KEYS[1]. ARGV has three entries for each field: its name,
-- its expected value (empty if the field must be missing), and its new value.
-- The script reads with HGETALL because the ACL in docs/clusters.md allows no other read.
local record, stored = {}, redis.call('HGETALL', KEYS[1])
for i = 1, #stored, 2 do
  record[stored[i]] = stored[i + 1]
end

local changes = {}
for i = 1, #ARGV, 3 do
  if (record[ARGV[i]] or '') ~= ARGV[i + 1] then
    return 0
  end
  changes[#changes + 1] = ARGV[i]
  changes[#changes + 1] = ARGV[i + 2]
end
redis.call('HSET', KEYS[1], unpack(changes))
return 1
