// This uses XMLHttpRequest, as axios does. The React site uses fetch.
export const withBirds = {
  data: () => ({ birds: {} }),
  created() {
    const request = new XMLHttpRequest();
    request.open("GET", "/birds.json");
    request.responseType = "json";
    request.onload = () => (this.birds = request.response);
    request.send();
  },
};
