def handler(context)
  "hello #{context.request.get_header('HTTP_X_NAME')}"
end
