var builder = WebApplication.CreateBuilder(args);
builder.Logging.ClearProviders();
var app = builder.Build();
app.MapGet("/", (HttpRequest request) => Results.Text("hello " + request.Headers["X-Name"]));
app.Run("http://127.0.0.1:" + Environment.GetEnvironmentVariable("PORT"));
