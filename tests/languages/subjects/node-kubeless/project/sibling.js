module.exports = "from another file";
