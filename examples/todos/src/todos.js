// These last as long as the instance does. Keep real ones in a database.
const todos = [];

exports.handle = (event) => {
  if (event.extensions.request.method === "POST") {
    todos.push(event.data);
    event.extensions.response.status(201);
  }
  return { stage: process.env.STAGE, todos };
};
