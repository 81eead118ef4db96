module.exports = async (context) => {
  await new Promise((resolve) => setTimeout(resolve, 1000));
  return { status: 200, body: "hello " + context.request.get("x-name") };
};
