// The API reference, drawn by Swagger UI. Its own field for a key would show the key, and so would its sample
// commands. So the key is asked for as on the other pages, and added to a call only as it is sent.

import { key, signIn } from "./common.js";

const nothing = () => null;

SwaggerUIBundle({
  url: "openapi.json",
  domNode: document.querySelector("main"),
  tryItOutEnabled: true,
  validatorUrl: null,
  plugins: [() => ({ components: { authorizeBtn: nothing, authorizeOperationBtn: nothing } })],
  showMutatedRequest: false,
  requestInterceptor: (request) =>
    key() ? { ...request, headers: { ...request.headers, Authorization: `Bearer ${encodeURI(key())}` } } : request,
});
await signIn();
