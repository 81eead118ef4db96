/** @returns {Promise<{status: number, body: {now: string}}>} */
module.exports = async () => ({ status: 200, body: { now: new Date().toISOString() } });
