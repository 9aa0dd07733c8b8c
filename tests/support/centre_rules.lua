-- What five centres publish that they refuse, as a job_submit plugin for the practice cluster.
-- The tests put a line that sets `centre` above this. The rules owe nothing to the profiles.
local function broken(job)
  local nodes = job.min_nodes < 1000 and job.min_nodes or 1
  local tres = job.tres_per_node or job.tres_per_job or job.tres_per_task or ""
  tres = tres:match("gpu[^,]*") or "" -- newer Slurms list a task's cores here too
  local gpus = tonumber(tres:match("(%d+)$") or 0)
  local account, partition = job.account or "", job.partition or ""
  if account == "" and centre ~= "snellius" then return "no account" end

  if centre == "perlmutter" then
    if job.features ~= (gpus > 0 and "gpu" or "cpu") then return "no supported policy" end
    if job.qos == "shared" and (nodes > 1 or gpus > 2) then return "too large for shared" end
    if job.qos == "shared" and gpus > 0 and job.cpus_per_task ~= 32 * gpus then
      return "shared needs 32 cores a GPU"
    end
  elseif centre == "narval" then
    if partition ~= "" then return "name no partition" end
    if job.time_limit < 5 then return "too short" end
    if gpus > 0 and not tres:find("a100") then return "name the GPU's type" end
  elseif centre == "snellius" then
    if job.cpus_per_task < math.max(16, 18 * gpus) then return "less than the smallest share" end
  elseif centre == "roihu" then
    if partition == "gpumedium" and (gpus == 0 or gpus * nodes > 4) then return "1 to 4 GPUs" end
  elseif centre == "anvil" then
    if partition == "" then return "no partition" end
    if (account:sub(-4) == "-gpu") ~= (gpus > 0) then return "the wrong allocation" end
  end
end

function slurm_job_submit(job)
  local rule = broken(job)
  if rule then slurm.log_user("%s", rule) end
  return rule and slurm.ERROR or slurm.SUCCESS
end

function slurm_job_modify() return slurm.SUCCESS end
