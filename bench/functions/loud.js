module.exports = async (context) => {
  const greeting = "hello " + context.request.get("x-name");
  console.log(greeting);
  return { status: 200, body: greeting };
};
