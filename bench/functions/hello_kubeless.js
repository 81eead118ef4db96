module.exports = { main: async (event) => "hello " + event.extensions.request.get("x-name") };
