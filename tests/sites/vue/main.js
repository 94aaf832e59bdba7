// A field guide with history routes. Its front page sends the visitor on to /birds without loading a document.
import { createApp } from "vue";
import { createRouter, createWebHistory } from "vue-router";
import { withBirds } from "./data.js";

const List = {
  mixins: [withBirds],
  template: `
    <h1>All birds</h1>
    <p>These are the birds that visit the marsh in most years.</p>
    <ul><li v-for="(bird, slug) in birds"><router-link :to="'/birds/' + slug">{{ bird.name }}</router-link></li></ul>`,
  created: () => (document.title = "All birds"),
};

const router = createRouter({
  history: createWebHistory(),
  routes: [
    { path: "/", redirect: "/birds" },
    { path: "/birds", component: List },
    { path: "/birds/:slug", component: () => import("./bird.js"), props: true },
    { path: "/:rest(.*)*", component: { template: "<h1>Page not found</h1>" } },
  ],
});

createApp({ template: `<nav><router-link to="/birds">Field Guide</router-link></nav><main><router-view /></main>` })
  .use(router)
  .mount("#app");
