-- wrk script. Arguments: a file of requests, and the route.
-- Each line is a credential, a tab and a body. Each "@" in a body becomes a value that no other request
-- has, so every voter id is new.
local bodies, headers, path, sent = {}, {}, nil, 0

function init(args)
  for line in io.lines(args[1]) do
    local credential, body = line:match("^(.-)\t(.*)$")
    bodies[#bodies + 1] = body
    headers[#bodies] = { ["Content-Type"] = "application/json", ["Authorization"] = "Bearer " .. credential }
  end
  path = args[2]
end

function request()
  sent = sent + 1
  local at = sent % #bodies + 1
  return wrk.format("POST", path, headers[at], (bodies[at]:gsub("@", tostring(sent))))
end
