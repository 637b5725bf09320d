-- Each frame spawns entities and searches a path. In every tenth, a script fails three calls below its pcall.
local frames, depth, entities = ...
frames, depth, entities = tonumber(frames), tonumber(depth), tonumber(entities)
local world = {}

local function spawn()
    for i = 1, entities do world[#world + 1] = { x = i, y = i, health = 100 } end
end

local function search(steps)
    if steps == 1 then return 1 end
    return 1 + search(steps - 1)
end

local function open_door(number)
    if number % 10 == 0 then error("the door is stuck") end
end

local function frame(number)
    spawn()
    search(depth)
    pcall(function() open_door(number) end)
end

for number = 1, frames do frame(number) end
