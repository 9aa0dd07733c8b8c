-- Hands a request to mod_proxy as the portal does: by setting its handler, not with ProxyPass.
function to_node(r)
  local scheme = r.headers_in["Upgrade"] and "ws" or "http"
  local node = r.subprocess_env["MATCH_HOST"] .. ":" .. r.subprocess_env["MATCH_PORT"]
  r.handler = "proxy:" .. scheme .. "://" .. node
  r.filename = r.uri
  r.headers_in["X-Forwarded-Proto"] = "http"
  return apache2.DECLINED
end
