-- One lease request, atomically. KEYS[1] is a hash that holds a namespace and datacenter's whole
-- record and never expires, so Redis keeps or loses it in one piece.
--
--   version                       of this format
--   run, since                    which run of Redis has kept the record, and from when
--   longest_ttl, longest_ttl_at   the longest TTL, and when it was last asked for
--   N:owner, N:label, N:expires, N:floor, N:ceiling   for worker number N

local VERSION = '1'
-- In TTLs. So one mistyped setting does not lengthen every later wait.
local FORGET_TTL_AFTER = 3

local verb, token, label, ttl = ARGV[1], ARGV[2], ARGV[3], tonumber(ARGV[4])
local first, past_last, ceiling = tonumber(ARGV[5]), tonumber(ARGV[6]), tonumber(ARGV[7])

local time = redis.call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)

local record, stored = {}, redis.call('HGETALL', KEYS[1])
for i = 1, #stored, 2 do
  record[stored[i]] = stored[i + 1]
end
if #stored > 0 and record.version ~= VERSION then
  return redis.error_reply('ERR the lease record is not of version ' .. VERSION)
end

-- Changes are sent as one command, as Redis would not undo half of them after an error.
local changes = { 'version', VERSION }
local function set(field, value)
  record[field] = value
  changes[#changes + 1] = field
  changes[#changes + 1] = type(value) == 'number' and string.format('%.0f', value) or value
end

local function number(field)
  return tonumber(record[field]) or 0
end

local function is_held(worker)
  return number(worker .. ':expires') > now
end

local function reply(kind, holder, worker)
  redis.call('HSET', KEYS[1], unpack(changes))
  local floor = worker and number(worker .. ':floor') or 0
  return { kind, holder or '', now, now - number('since'), number('longest_ttl'), worker or 0, floor }
end

local function release(worker)
  if record[worker .. ':owner'] == token and is_held(worker) then
    set(worker .. ':expires', 0)
    set(worker .. ':ceiling', math.max(ceiling, number(worker .. ':floor')))
  end
  return reply('released')
end

-- A restart changes run_id, and a failover master_replid. Either may have lost writes.
local function survey()
  local server_run = redis.call('INFO', 'server'):match('run_id:(%x+)')
  local history = redis.call('INFO', 'replication'):match('master_replid:(%x+)')
  if not server_run then
    return false
  end
  local run = server_run .. ' ' .. (history or '')
  if record.run ~= run or number('since') > now then
    set('run', run)
    set('since', now)
    set('longest_ttl_at', now)
  end
  local longest = number('longest_ttl')
  if ttl >= longest or now - number('longest_ttl_at') > FORGET_TTL_AFTER * longest then
    set('longest_ttl', ttl)
    set('longest_ttl_at', now)
  end
  return true
end

local function choose()
  for field, value in pairs(record) do
    local worker = value == token and tonumber(field:match('^(%d+):owner$') or '')
    if worker and worker >= first and worker < past_last and is_held(worker) then
      return worker
    end
  end
  for worker = first, past_last - 1 do
    if not is_held(worker) then
      return worker
    end
  end
end

local function hold(worker)
  if record[worker .. ':owner'] ~= token then
    set(worker .. ':owner', token)
    set(worker .. ':label', label)
    set(worker .. ':floor', number(worker .. ':ceiling'))
  end
  set(worker .. ':expires', now + ttl + 1)
  set(worker .. ':ceiling', math.max(ceiling, number(worker .. ':ceiling')))
  return reply('held', label, worker)
end

if verb == 'release' then
  return release(first)
elseif not survey() then
  return redis.error_reply('ERR INFO shows no run_id, so a loss of data could go unnoticed')
elseif verb == 'look' then
  return reply('looked')
end
local worker = choose()
return worker and hold(worker) or reply('taken', record[first .. ':label'])
