module.exports = async (context) => ({ status: 200, body: "hello " + context.request.get("x-name") });
