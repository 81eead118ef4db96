"use strict";

// Stands for a TypeScript handler's bundle. Its map has been read by now, and the real function may have none.
process.setSourceMapsEnabled(false);

module.exports.run = () => "hello";
//# sourceMappingURL=mapped.js.map
