"use strict";

const express = require("express");

express()
  .get("/", (request, response) => {
    response.status(200).send("hello " + request.get("x-name"));
  })
  .listen(Number(process.env.PORT), "127.0.0.1");
